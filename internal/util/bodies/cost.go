package bodies

import (
	"bytes"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// The costs below are how far a node's resident memory rises while it serves one body of the costliest kind, rounded
// up. They include the copies that are made, and the memory that the garbage collector has not freed yet.

// JSON is the cost of a body that is decoded into maps, as rules are.
func JSON(body []byte) int64 {
	const rulesInAList = 10_000 // each gets its defaults, and is compared and stored
	values, objects := countJSON(body)
	return 34*int64(len(body)) + 100*values + 1000*objects + 8000*min(objects, rulesInAList)
}

// TypedJSON is the cost of a body that is decoded only into structs and slices.
func TypedJSON(body []byte) int64 {
	values, objects := countJSON(body)
	return 10*int64(len(body)) + 100*values + 200*objects
}

// Form is the cost of URL-encoded parameters.
func Form(body []byte) int64 {
	return 4*int64(len(body)) + 200*int64(bytes.Count(body, []byte("&")))
}

// Lines is the cost of a piece of a metric log.
func Lines(body []byte) int64 {
	const shortestLine = 24 // a shorter one is counted, but not kept
	return 8*int64(len(body)) + 500*int64(min(bytes.Count(body, []byte("\n")), len(body)/shortestLine))
}

// Protobuf is the cost of a message of the type.
func Protobuf(message protoreflect.MessageDescriptor, body []byte) int64 {
	return 10*int64(len(body)) + 300*countFields(message, body)
}

// countJSON counts by the punctuation outside strings, so it takes any text.
func countJSON(text []byte) (values, objects int64) {
	quoted := false
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '"':
			quoted = !quoted
		case quoted && c == '\\':
			i++
		case quoted:
		case c == ',' || c == '[':
			values++
		case c == '{':
			objects++
		}
	}
	return values, objects
}

// countFields includes those of inner messages, and stops where a decoder would fail. The
// type must not contain itself.
func countFields(message protoreflect.MessageDescriptor, body []byte) (count int64) {
	for len(body) > 0 {
		number, kind, length := protowire.ConsumeField(body)
		if length < 0 {
			break
		}
		if field := message.Fields().ByNumber(number); kind == protowire.BytesType && field != nil && field.Message() != nil {
			_, _, tag := protowire.ConsumeTag(body)
			inner, _ := protowire.ConsumeBytes(body[tag:])
			count += countFields(field.Message(), inner)
		}
		body, count = body[length:], count+1
	}
	return count
}
