// Package e2e tests one real muster process from outside: with simulated
// machines for the faults, and with real Java services.
package e2e
