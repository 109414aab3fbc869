"""Plotly figures, for the dashboard and the HTML reports alike."""
