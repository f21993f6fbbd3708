"""What every other part of the library builds on: types, records, messages and splits."""
