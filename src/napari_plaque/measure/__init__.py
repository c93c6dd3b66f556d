"""Areas, thickness, cap, stenosis and grades."""
