name: poincare_discs
