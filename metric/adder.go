package metric

import (
	"cmp"
	"slices"
)

// An Adder sums one app's blocks over its machines. The zero value is ready to
// use. It is not safe for concurrent use.
type Adder struct {
	// Only, if not nil, are the resources to sum.
	Only []Resource

	only     []Resource // ascending, if no other row need be read
	rowIndex map[Resource]int
	rows     []summedRow
	// These are what visitors see. As local variables they would be allocated for each block.
	row, all Row
	summary  Summary
}

type summedRow struct {
	resource Resource
	seconds  [WindowSeconds]Summary
}

// Sum sorts the blocks, and visits the summary of each resource and Unix second
// that has a sample, AllResources included. A resource's seconds ascend. The
// summary is valid only during the call.
func (a *Adder) Sum(blocks []Block, visit func(Resource, int64, *Summary)) error {
	slices.SortFunc(blocks, func(x, y Block) int { return cmp.Compare(x.Window, y.Window) })
	a.rowIndex, a.rows, a.only = nil, a.rows[:0], nil
	if a.Only != nil && !slices.Contains(a.Only, AllResources) {
		a.only = append([]Resource{}, a.Only...)
		slices.Sort(a.only)
	}
	for len(blocks) > 0 {
		count := 1
		for count < len(blocks) && blocks[count].Window == blocks[0].Window {
			count++
		}
		sum := a.sumMany
		if count == 1 {
			sum = a.sumOne
		}
		if err := sum(blocks[:count], visit); err != nil {
			return err
		}
		blocks = blocks[count:]
	}
	return nil
}

// sumOne handles a window with one block. It needs no table, since that machine's samples are already the sums.
func (a *Adder) sumOne(blocks []Block, visit func(Resource, int64, *Summary)) error {
	machine, start := blocks[0].Series.Machine, blocks[0].Window.Start()
	summary := &a.summary
	summary.Busiest, summary.Demand.Busiest = machine, machine
	return a.read(&blocks[0], func(row *Row) {
		for second := range row.Seconds {
			if sample := &row.Seconds[second]; sample.Lines != 0 {
				summary.Values = *sample
				summary.Seal()
				summary.MachinePeak, summary.Demand.Machine, summary.Demand.At = summary.Peak, summary.Demand.App, start+int64(second)
				visit(row.Resource, start+int64(second), summary)
			}
		}
	})
}

func (a *Adder) sumMany(blocks []Block, visit func(Resource, int64, *Summary)) error {
	for i := range blocks {
		if err := a.read(&blocks[i], func(row *Row) { a.add(blocks[i].Series.Machine, row) }); err != nil {
			return err
		}
	}
	for index := range a.rows {
		row := &a.rows[index]
		for second := range row.seconds {
			if summary := &row.seconds[second]; summary.Lines != 0 {
				summary.Seal()
				summary.Demand.At = blocks[0].Window.Start() + int64(second)
				visit(row.resource, summary.Demand.At, summary)
				*summary = Summary{}
			}
		}
	}
	return nil
}

// read visits the block's wanted rows, and then their sum if that is wanted.
func (a *Adder) read(block *Block, visit func(*Row)) error {
	if a.only != nil {
		return readRows(block.Rows, a.only, &a.row, visit)
	}
	all := &a.all
	*all = Row{Resource: AllResources}
	err := readRows(block.Rows, nil, &a.row, func(row *Row) {
		if a.Only == nil || slices.Contains(a.Only, row.Resource) {
			visit(row)
		}
		for second := range row.Seconds {
			if row.Seconds[second].Lines != 0 && row.Resource != InboundTotal {
				all.Seconds[second].Add(row.Seconds[second])
			}
		}
	})
	visit(all)
	return err
}

func (a *Adder) add(machine uint32, row *Row) {
	index, known := a.rowIndex[row.Resource]
	if !known {
		if a.rowIndex == nil {
			a.rowIndex = map[Resource]int{}
		}
		index, a.rowIndex[row.Resource] = len(a.rows), len(a.rows)
		a.rows = append(a.rows, summedRow{resource: row.Resource})
	}
	for second := range row.Seconds {
		if sample := &row.Seconds[second]; sample.Lines != 0 {
			a.rows[index].seconds[second].AddMachine(machine, sample)
		}
	}
}
