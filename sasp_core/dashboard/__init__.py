"""What the pages share. The only Streamlit import in the package."""
