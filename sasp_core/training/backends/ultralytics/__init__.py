"""All that touches Ultralytics. It patches PIL and torch on import, so only training processes load this."""
