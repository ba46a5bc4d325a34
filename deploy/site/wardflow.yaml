# The hospital of docker-compose.yml. The containers see this folder as /etc/wardflow.
format: 1
site: hospital # the same as WARDFLOW_SITE in .env, if you set that
source: connection:hospital
ledger: connection:ledger
warehouse: connection:warehouse
stewards: [steward]

airflow:
  queues: [] # [gpu-site, gpu] once the workers of the profile `gpu` run

datasets:
  readmission:
    mapping: /opt/setup/simulated.yaml # or a preset's name, or /etc/wardflow/YOURS.yaml
    policy: &roles
      quasi_identifiers:
        [AGE, SEX, CURADM_DAYS, OUTCOME, CURRICU_FLAG, PREVADM_NO, PREVADM_DAYS, PREVICU_DAYS]
      plain: [READMISSION_30_DAYS]
      target: READMISSION_30_DAYS
      k: 11
  readmission_synthetic:
    mapping: /opt/setup/simulated.yaml
    policy:
      <<: *roles
      method: tabddpm
