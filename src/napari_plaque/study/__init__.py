"""Cases, studies and the pipeline that widgets, commands and scripts share."""
