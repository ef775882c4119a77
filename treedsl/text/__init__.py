"""Trees and learners as s-expressions."""
