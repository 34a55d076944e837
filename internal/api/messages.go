package api

import "github.com/muster-metrics/muster/internal/messages"

// MessageTexts are English messages, as other routes have given them.
type MessageTexts struct {
	Texts []string `json:"texts" maxItems:"100" nullable:"false" doc:"Such as a problem's detail, or a machine's error and fix"`
}

// A Translation is a message with its code and parameters, and in Chinese.
type Translation struct {
	messages.Message
	Chinese string `json:"chinese" doc:"Model-written. What is not a known message stays as it is"`
}

// Translations has one for each text, in their order.
type Translations struct {
	Messages []Translation `json:"messages" nullable:"false"`
}
