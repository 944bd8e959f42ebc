"""The HDF5 files and archives of Keras, read without it."""
