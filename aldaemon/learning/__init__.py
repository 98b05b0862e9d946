"""Features, models, selection and stopping: arrays in, arrays out."""
