// Package simulation runs clusters of whole nodes through seeded faults, in one process and
// on a fake clock. The network, the coordinator and the store are in memory.
package simulation
