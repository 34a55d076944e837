package memstore

import (
	"testing"

	"github.com/muster-metrics/muster/internal/test/storetest"
	"github.com/muster-metrics/muster/store"
)

func TestKeepsTheContractOfARealStore(t *testing.T) {
	storetest.Run(t, func(*testing.T) store.Store { return New() })
}
