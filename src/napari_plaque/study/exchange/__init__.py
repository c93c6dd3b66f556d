"""Files of other programs: describing, converting, importing and exporting them."""
