package elastic

// A format is recorded in every template and index, and covers names and mappings. Format 2 has batches and chunks,
// and no longer writes to the indices of blocks. Their template then gets that number, so that older nodes refuse the store.
const (
	firstFormat  = 1
	chunksFormat = 2
)

const (
	blocksKind    = "blocks"
	batchesKind   = "batches"
	chunksKind    = "chunks"
	documentsKind = "docs"
	minutesKind   = "minutes"
	hoursKind     = "hours"
	timeFormat    = "epoch_second"
)

var kinds = []string{blocksKind, batchesKind, chunksKind, minutesKind, hoursKind, documentsKind}

// names builds one installation's names. An index is <prefix>.<kind>-<suffix>, where the suffix is a day, a
// month, or a collection and its generation.
type names struct{ prefix string }

func (n names) template(kind string) string { return n.prefix + "." + kind }

func (n names) index(kind, suffix string) string { return n.template(kind) + "-" + suffix }

func (n names) pattern(kind string) string { return n.index(kind, "*") }

// alias is what writes are addressed to. They require an alias, so that a write
// to a deleted index fails instead of making one with a guessed mapping.
func (n names) alias(kind, suffix string) string { return n.prefix + ".to-" + kind + "-" + suffix }

// A definition is the body that creates an index, and the core of a template.
type definition struct {
	Settings settings                `json:"settings"`
	Mappings mappings                `json:"mappings"`
	Aliases  map[string]aliasOptions `json:"aliases,omitempty"`
}

type settings struct {
	Shards          int    `json:"number_of_shards"`
	Replicas        string `json:"auto_expand_replicas"`
	RefreshInterval string `json:"refresh_interval"`
	Durability      string `json:"translog.durability"`
	Codec           string `json:"codec,omitempty"`
}

type mappings struct {
	Meta       meta             `json:"_meta"`
	Dynamic    string           `json:"dynamic"`
	Properties map[string]field `json:"properties"`
}

type meta struct {
	Format int `json:"muster_format"`
}

type field struct {
	Type        string `json:"type"`
	Format      string `json:"format,omitempty"`
	DocValues   *bool  `json:"doc_values,omitempty"`
	Enabled     *bool  `json:"enabled,omitempty"`
	Index       *bool  `json:"index,omitempty"`
	IgnoreAbove int    `json:"ignore_above,omitempty"`
}

type aliasOptions struct {
	IsWriteIndex bool `json:"is_write_index"`
}

const (
	fieldTime   = "@timestamp"
	fieldApp    = "app"
	fieldSeries = "series"
	fieldOwner  = "owner"
	fieldRow    = "row"
	fieldID     = "id"
	fieldGroup  = "group"
	fieldNumber = "number"
)

var (
	payloadFields = map[string]string{blocksKind: "block", batchesKind: "blocks", chunksKind: "chunk"}
	// weightFields hold the weight of each minute from a document's time on. A batch has none, since it may repeat a block.
	weightFields = map[string][]string{blocksKind: {"weight"}, chunksKind: {"weight0", "weight1", "weight2", "weight3", "weight4"}}
)

func (s *Store) definition(kind string) definition {
	d := definition{Mappings: mappings{Meta: meta{firstFormat}, Dynamic: "strict"}}
	switch kind {
	case blocksKind, batchesKind, chunksKind:
		d.Settings = settings{Shards: s.blockShards, Replicas: "0-1", RefreshInterval: "1s", Durability: "request"}
		d.Mappings.Properties = map[string]field{fieldTime: {Type: "date", Format: timeFormat}, fieldApp: {Type: "keyword"}, fieldSeries: {Type: "keyword"}}
		d.Mappings.Properties[payloadFields[kind]] = field{Type: "binary"}
		for _, name := range weightFields[kind] {
			d.Mappings.Properties[name] = field{Type: "long", Index: new(false)}
		}
		if kind != blocksKind {
			d.Mappings.Meta.Format = chunksFormat
		}
		if kind == chunksKind { // only this codec wins back what base64 adds
			d.Settings.RefreshInterval, d.Settings.Codec = "30s", "best_compression"
		}
	case documentsKind:
		// List refreshes for itself, so the timer has little to do.
		d.Settings = settings{Shards: 1, Replicas: "0-2", RefreshInterval: "30s", Durability: "request"}
		d.Mappings.Properties = map[string]field{
			fieldID:     {Type: "keyword"},
			fieldGroup:  {Type: "keyword", DocValues: new(false)},
			fieldNumber: {Type: "long"},
			"body":      {Type: "object", Enabled: new(false)},
		}
	default:
		d.Settings = settings{Shards: 1, Replicas: "0-1", RefreshInterval: "30s", Durability: "request"}
		d.Mappings.Properties = rollupFields()
	}
	return d
}
