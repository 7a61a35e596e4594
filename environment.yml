# conda env create -f environment.yml && conda activate loaderlab && loaderlab start
name: loaderlab
channels:
  - conda-forge
  - nodefaults
dependencies:
  # Left open, the solver pairs the newest Python with an old torch.
  - python=3.12
  - pytorch-cpu=2.13
  - torchvision=0.28=cpu*  # each torchvision works with one torch
  - boto3>=1.36
  - braceexpand
  - cloudpickle>=3.0
  - datasets>=4.0
  - filelock
  - flask>=3.0
  - flask-cors>=4.0
  - ipywidgets>=8.1
  - jupyterlab>=4.4,<5
  - matplotlib-base>=3.9
  - nbval>=0.11
  - numpy>=1.26
  - pillow>=11.0
  - platformdirs
  - psutil
  - pyarrow>=17.0
  - python-xxhash>=3.5
  - scikit-image>=0.24
  - threadpoolctl
  - tokenizers>=0.21
  - pip
  # pip adds what is left: moto, torchdata, webdataset and, except on Windows, wids.
  - pip:
      - --editable .[dev]
