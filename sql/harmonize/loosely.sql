-- A list kept by hand, or saved by a spreadsheet, may spell 007 as 7, or in another case.
create macro loosely(key) as ltrim(lower(key::varchar), '0')
