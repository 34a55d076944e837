package rule

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf16"
)

// Encode returns the list as JSON that every client reads correctly: ASCII only, without "+" or "%". Clients
// URL-decode a list twice, and may read a data source in any charset.
func Encode(rules []Rule) string { return EncodeData(append([]Rule{}, rules...)) }

// EncodeData is Encode for any command's parameter "data".
func EncodeData[T any](value T) string {
	var out strings.Builder
	quoted, escaped := false, false
	for _, c := range string(marshal(value)) {
		switch {
		case c == '+' && !quoted: // of an exponent
		case c == '+' || c == '%' || c > unicode.MaxASCII:
			for _, unit := range utf16.AppendRune(nil, c) {
				fmt.Fprintf(&out, `\u%04x`, unit)
			}
		default:
			out.WriteRune(c)
		}
		quoted, escaped = quoted != (c == '"' && !escaped), c == '\\' && !escaped
	}
	return out.String()
}
