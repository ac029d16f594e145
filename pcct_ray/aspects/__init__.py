"""The methods: constraints, training objectives and the saved model. Nothing here imports Ray."""
