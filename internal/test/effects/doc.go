// Package effects tests what rules do on real services: it sends them as Muster does, makes calls, and counts
// what passes. A rule must do what it says on exactly those clients for which rule.Flaws finds nothing.
//
// The services run on a clock that only the tests move, so the counts do not depend on the machine's speed.
package effects
