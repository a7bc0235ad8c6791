"""The templates' base, styles and charts that reports and pages share."""
