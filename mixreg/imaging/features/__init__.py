"""From spectra to the few features that are fitted."""
