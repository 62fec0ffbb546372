"""Tables of series, confounds, events and participants."""
