// Package release has no code. Its test builds a release from a clone of the last commit, and
// uses each form of it outside the checkout. That takes minutes, so it needs "-tags release".
package release
