"""What dqlab shows in notebooks, dashboards and reports. Views compute nothing: they read public calls."""
