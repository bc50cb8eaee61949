"""From addresses in an image to its source: functions, lines and call chains."""
