name: poincare_ball
