package elastic

// format is recorded in every template and index. It covers names and mappings.
const format = 1

const (
	blocksKind    = "blocks"
	documentsKind = "docs"
	minutesKind   = "minutes"
	hoursKind     = "hours"
	timeFormat    = "epoch_second"
)

var kinds = []string{blocksKind, minutesKind, hoursKind, documentsKind}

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
	fieldWeight = "weight"
	fieldOwner  = "owner"
	fieldRow    = "row"
	fieldID     = "id"
	fieldGroup  = "group"
	fieldNumber = "number"
)

func (s *Store) definition(kind string) definition {
	d := definition{Mappings: mappings{Meta: meta{format}, Dynamic: "strict"}}
	switch kind {
	case blocksKind:
		d.Settings = settings{Shards: s.blockShards, Replicas: "0-1", RefreshInterval: "1s", Durability: "request"}
		d.Mappings.Properties = map[string]field{
			fieldTime:   {Type: "date", Format: timeFormat},
			fieldApp:    {Type: "keyword"},
			fieldSeries: {Type: "keyword"},
			fieldWeight: {Type: "long", Index: new(false)},
			"block":     {Type: "binary"},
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
