"""What carries a table from night to night: its model, results, gates and cluster identities."""
