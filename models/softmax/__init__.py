"""Softmax regression: the objective, a solver a file, and the fitted model.

The objective is convex, so every solver reaches the same model. All but gradient descent search
along each step for a lower loss. Pairing a sampled Hessian with the full gradient follows Byrd,
Chin, Neveitt and Nocedal, "On the Use of Stochastic Hessian Information in Optimization Methods
for Machine Learning".
"""
