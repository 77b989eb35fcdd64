# The runner's own interpreter. After an edit, lock it: see docs/architecture.md.
channels:
  - conda-forge
dependencies:
  - python=3.13
  - packaging
  - wheel
  - pip:
      - installer==1.1.0
      - jinja2==3.1.6
      - ml_dtypes==0.7.0
      - msgspec==0.23.0
      - nvidia-ml-py==13.620.70
      - numpy==2.5.5
      - openpyxl==3.1.5
      - pyyaml==6.0.5
