package messages

import (
	"strings"
	"testing"

	"github.com/muster-metrics/muster/internal/sentinel"
)

func TestMessagesThatWrapAndFollowOneAnother(t *testing.T) {
	for english, want := range map[string]string{
		`q: at character 8: there is no field "blok"; did you mean "block"?`:                                          `q：第 8 个字符处：没有名为 "blok" 的字段；是否想写 "block"？`,
		`rule 2: count: it must be 0 or more`:                                                                         `第 2 条规则：count：必须大于或等于 0`,
		`not allowed: this needs the role editor on app "shop", which "bob" lacks`:                                    `没有权限：此操作需要应用 "shop" 的 editor 角色，而 "bob" 没有`,
		`the degrade rules of "shop" are only observed: adopt them first`:                                             `"shop" 的熔断规则目前只观察：请先接管`,
		`node 127.0.0.2:80: cannot use the store: pebble: odd fault`:                                                  `节点 127.0.0.2:80：无法使用存储：pebble: odd fault`,
		`address may not be dialled: 127.0.0.2:8719 is outside --allow-targets`:                                       `不允许访问该地址：127.0.0.2:8719 不在 --allow-targets 范围内`,
		`cannot connect to the command port: dial tcp 127.0.0.1:1: connect: connection refused`:                       `无法连接命令端口：dial tcp 127.0.0.1:1: connect：连接被拒绝`,
		`Nacos at http://127.0.0.1:1/nacos answers HTTP 403: it did not store the config`:                             `Nacos（http://127.0.0.1:1/nacos）返回 HTTP 403：它没有保存该配置`,
		`two apps announce this address. The other app is "cart"`:                                                     `两个应用都上报了该地址。另一个应用是 "cart"`,
		`Check the store and its disk. Pulling has stopped, and resumes from the service's log.`:                      `请检查存储及其磁盘。拉取已暂停，之后会从服务的日志续读。`,
		`it must be a list (and 2 more)`:                                                                              `必须是列表（另有 2 项）`,
		`the machine's clock and this node's are too far apart: the machine's is 26h0m0s behind, more than a day off`: `机器与本节点的时钟相差过大：机器的时钟慢了 26h0m0s，相差超过一天`,
	} {
		if got := Parse(english).Chinese(); got != want {
			t.Errorf("%s\n got %s\nwant %s", english, got, want)
		}
	}
}

func TestALongFixIsAllChinese(t *testing.T) {
	english := sentinel.WithSpring("Check --app, and each service's -Dcsp.sentinel.dashboard.server. ") + sentinel.LazyStart +
		" It announces 127.0.0.2, but its heartbeats come from 127.0.0.3."
	for _, part := range Parse(english).Parts {
		if part.Code == "" {
			t.Errorf("%q is not known", part.Text)
		}
	}
	if got := Parse(english).Chinese(); !strings.Contains(got, "spring.cloud.sentinel.transport.dashboard") || !strings.HasSuffix(got, "但心跳来自 127.0.0.3。") {
		t.Error(got)
	}
}

func TestAUsersTextIsNeverTranslated(t *testing.T) {
	const theirs = `it must be a list; not found: \"flow\" <1> {2}`
	m := Parse(`the flow rules are at version 3, not 2: it is by "store", for the reason "` + theirs + `". Look at what changed, and try again`)
	if want := `流控规则当前为版本 3，而不是 2：由 "store" 修改，原因是 "` + theirs + `"。请查看改动后重试`; m.Chinese() != want {
		t.Errorf("got %s", m.Chinese())
	}
	if len(m.Parameters) != 5 || m.Code == "" || m.Parameters[0].Code == "" || m.Parameters[4].Text != `"`+theirs+`"` {
		t.Errorf("got %+v", m)
	}
	if got := Parse("the job not found is paused").Chinese(); got != "任务 not found 已暂停" {
		t.Errorf("got %s", got)
	}
}

func TestAnUnknownTextStaysAsItIs(t *testing.T) {
	for _, text := range []string{
		"", " ", "flow", "resource: odd", "the file of old rules", "some other thing does not exist", "read tcp 127.0.0.1:1: odd", `"it must be a list"`,
		strings.Repeat("it must be a list; ", 300), strings.Repeat("a: ", 1000) + "\xff",
	} {
		if got := Parse(text); got.Chinese() != text || got.Code != "" {
			t.Errorf("%.60q became %.60q", text, got.Chinese())
		}
	}
}

func TestTheLocaleChoosesTheTerminalsLanguage(t *testing.T) {
	for variables, want := range map[string]bool{
		"": false, "LANG=zh_CN.UTF-8": true, "LANG=zh_CN": true, "LANG=zh_CN.GBK": false, "LANG=zh_CN.utf8 LC_ALL=C": false,
		"LANG=en_US.UTF-8 LC_MESSAGES=zh_CN.UTF-8": true, "LANG=en_US.UTF-8 LANGUAGE=zh_CN:en": true, "LANG=zh_CN.UTF-8 LANGUAGE=en": false,
		"LANG=C.UTF-8 LANGUAGE=zh": false,
	} {
		for variable := range strings.FieldsSeq("LANGUAGE= LC_ALL= LC_MESSAGES= LANG= " + variables) {
			name, value, _ := strings.Cut(variable, "=")
			t.Setenv(name, value)
		}
		if got := ForTerminal("not found\n  not found"); (got == "未找到\n  not found") != want {
			t.Errorf("%s: got %q", variables, got)
		}
	}
}

func FuzzAnyTextCanBeParsed(f *testing.F) {
	f.Add(`rule 1: "a\": it is missing. ; (and 1 more) or`)
	f.Fuzz(func(t *testing.T, text string) {
		if m := Parse(text); m.Text != text || m.isPlain() && m.Chinese() != text {
			t.Errorf("got %+v", m)
		}
	})
}
