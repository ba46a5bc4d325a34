"""Keeps each release's report file in step with the ledger."""

from pipeline.release import audit, releases
from pipeline.release.releases import Release
from pipeline.report.page import write_page
from pipeline.report.release import render_release
from pipeline.report.review import Review
from pipeline.steps.site import Site


def report_page(site: Site, release: Release) -> str:
    review = Review.model_validate(releases.review_of(site.ledger, release))
    return render_release(release, review, audit.events(site.ledger, release_id=release.id))


def rewrite_report(site: Site, release: Release) -> None:
    write_page(report_page(site, release), site.home.report_file(release.id))
