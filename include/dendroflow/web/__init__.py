"""The pages in Airflow's UI. Of Airflow they know only a `Viewer`."""
