"""What a project looks like from outside: status, reports and metrics."""
