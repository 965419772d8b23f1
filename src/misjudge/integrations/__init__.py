"""A judge in the forms that other tools call."""
