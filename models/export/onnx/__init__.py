"""A model as an ONNX graph of standard operators. Importing its modules needs the extra."""
