name: hyperbolic_ball
