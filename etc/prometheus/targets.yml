# One entry for each GPU node. Prometheus notices changes to this file by itself.
- targets:
    - localhost:9470
