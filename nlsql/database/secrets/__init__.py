"""Which values are kept from the model and the log. The user still sees them."""
