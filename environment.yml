# From a clone: micromamba create -f environment.yml && micromamba activate topklib
name: topklib
channels:
  - conda-forge
dependencies:
  - python>=3.11,<3.14
  - pytorch-cpu>=2.7 # pytorch-gpu on a machine with CUDA
  - numpy>=2.2
  - scipy>=1.13
  - sympy>=1.14
  - pandas>=2.2.2
  - scikit-learn>=1.6
  - matplotlib-base>=3.9
  - jupyterlab>=4.2
  - ipywidgets>=8.1
  - lazy-loader>=0.4
  - pyarrow
  - pip
  - pip:
      - nbval>=0.11
      - -e .[book]
