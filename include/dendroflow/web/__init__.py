"""The page in Airflow's UI. It knows the reporting table, and of Airflow only a `Viewer`."""
