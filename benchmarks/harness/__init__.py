"""What the groups share: options, timing, installed plugins and the report."""
