"""Our solvers beside LIBSVM, scikit-learn-intelex and `LogisticRegression`."""
