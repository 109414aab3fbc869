"""Leak-free folds for image datasets. Importing this package loads neither torch nor Streamlit."""
