PLATFORMS:
  cpu: {}
SUITES:
  toy:
    platforms: {cpu: {pipelines: [ci]}}
    runner: python
    args: [-c, 'import six']
    requirements: requirements.txt
    compare: no
    workloads:
      runners_python:
      own_python: {python: '3.12'}
