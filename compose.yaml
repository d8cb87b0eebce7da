# Lets `docker compose up` work from here. The services are in deploy/compose.yaml.
name: shoal
include:
  - deploy/compose.yaml
