package ruleedit

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"math/rand/v2"
	"slices"

	"github.com/muster-metrics/muster/internal/rules/rule"
)

// Some stock routes name a rule by its id alone, and any node must find it without
// a memory of ids. So an id is, from the top of the 53 bits that JavaScript keeps:
//
//	1 bit    always set
//	16 bits  a hash of the app
//	12 bits  a hash of the place
//	24 bits  the rule's slot in its list, XOR more of that hash
//
// The XOR keeps an id from matching a rule in another place whose hash starts with the same 12 bits.
const (
	marker    = 1 << 52
	placeBits = 36
	slotBits  = 24
	slotMask  = 1<<slotBits - 1
)

func hash(text string, bits int) int64 {
	sum := sha256.Sum256([]byte(text))
	return int64(binary.BigEndian.Uint64(sum[:]) >> (64 - bits))
}

func appPart(app string) int64 { return marker | hash(app, 16)<<placeBits }

func mayBelongTo(app string, id int64) bool { return id>>placeBits == appPart(app)>>placeBits }

func (p Place) id(slot int64) int64 {
	return appPart(p.App) | (hash(p.App+"@"+p.Machine.String(), placeBits) ^ slot)
}

// slot returns the slot that an id encodes. Possible is false if the id belongs to another place.
func (p Place) slot(id int64) (slot int64, possible bool) {
	slot = id ^ p.id(0)
	return slot, 0 <= slot && slot <= slotMask
}

func randomSlot() int64 { return rand.Int64N(slotMask + 1) }

// pin writes a slot into a rule's own id, which Sentinel keeps from 1.8.6 on.
func pin(r rule.Rule, slot int64) rule.Rule { return r.WithID(marker | slot) }

// slots returns each rule's slot: a number that is unique in the list and does not depend on its order. It
// comes from the rule's own id, or else from a hash of its identity.
func slots(kind rule.Kind, rules []rule.Rule) []int64 {
	order, texts := make([]int, len(rules)), make([]string, len(rules))
	for i, r := range rules {
		order[i], texts[i] = i, rule.EncodeData(r)
	}
	slices.SortFunc(order, func(a, b int) int {
		return cmp.Or(cmp.Compare(rules[b].ID(), rules[a].ID()), cmp.Compare(texts[a], texts[b]))
	})
	all, taken := make([]int64, len(rules)), map[int64]bool{}
	for _, i := range order {
		slot := cmp.Or(rules[i].ID(), hash(rule.Identity(kind, rules[i]), slotBits)) & slotMask
		for taken[slot] {
			slot = (slot + 1) & slotMask
		}
		all[i], taken[slot] = slot, true
	}
	return all
}
