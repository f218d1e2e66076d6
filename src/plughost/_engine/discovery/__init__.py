"""What is installed and whether it may be imported. Nothing here runs plugin code."""
