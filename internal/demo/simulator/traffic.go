package simulator

import (
	"fmt"
	"math"
	"math/rand/v2"
)

// A Shape is a fixed set of typical seconds. Each machine picks its seconds from it, which lets one process simulate
// thousands of machines.
type Shape [][]Line

const shapeSeconds = 1021

// NewShape returns traffic as production has it: rates that fall from 100 a
// second by Zipf's law with exponent 1.5, Poisson counts, log-normal response
// times, and names of 30 to 60 characters. Of 50 resources, 30 are busy in an
// average second, or all if each has at least one call.
func NewShape(resources int, leastCalls int64) Shape {
	random := rand.New(rand.NewPCG(1, uint64(resources)))
	names, medians := make([]string, resources), make([]float64, resources)
	for i := range names {
		names[i] = fmt.Sprintf("GET:/api/v1/resource-%04d/customer-accounts/orders/line-items/all", i)[:30+random.IntN(31)]
		medians[i] = 20 * math.Exp(random.NormFloat64())
	}
	shape := make(Shape, shapeSeconds)
	for second := range shape {
		for i, name := range names {
			calls := max(leastCalls, poisson(random, 100/math.Pow(float64(i+1), 1.5)))
			if calls == 0 {
				continue
			}
			line := Line{Resource: name, Pass: calls, Success: calls, RT: int64(medians[i] * math.Exp(random.NormFloat64()/2)), Class: 1}
			line.Exception = min(calls, poisson(random, float64(calls)/100))
			if i%10 == 0 {
				line.Block = poisson(random, float64(calls)/20)
			}
			shape[second] = append(shape[second], line)
		}
	}
	return shape
}

// Traffic returns one machine's traffic. Different seeds give different traffic.
func (s Shape) Traffic(seed uint64) Traffic {
	return func(second int64) []Line { return s[randomFor(seed, second).Uint64()%uint64(len(s))] }
}

// randomFor returns a random generator that depends only on its arguments.
func randomFor(seed uint64, second int64) *rand.PCG {
	const golden = 0x9e3779b97f4a7c15
	return rand.NewPCG(seed*golden, uint64(second)*golden)
}

func poisson(random *rand.Rand, mean float64) (events int64) {
	for elapsed := random.ExpFloat64(); elapsed < mean; elapsed += random.ExpFloat64() {
		events++
	}
	return events
}

// Named returns traffic in which each of the resources is busy in every second,
// with passes, blocks and errors.
func Named(seed uint64, resources ...string) Traffic {
	return func(second int64) []Line {
		random := rand.New(randomFor(seed, second))
		lines := make([]Line, len(resources))
		for i, resource := range resources {
			success := random.Int64N(200)
			lines[i] = Line{
				Resource: resource, Pass: 1 + random.Int64N(200), Block: random.Int64N(3) * random.Int64N(20),
				Success: success, Exception: random.Int64N(success/10 + 1), RT: min(success, 1) * random.Int64N(300),
			}
		}
		return lines
	}
}

// When returns the traffic of the seconds that pass the test, and none in the others.
func (t Traffic) When(busy func(second int64) bool) Traffic {
	return func(second int64) []Line {
		if !busy(second) {
			return nil
		}
		return t(second)
	}
}
