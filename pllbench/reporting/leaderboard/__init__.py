"""Which method is best over several data sets, how sure that is, and what it costs."""
