// Package providers lists well-known servers of models, for setting up a config.
package providers

import (
	"slices"
	"strings"
)

// Provider is a server of models.
type Provider struct {
	Name    string
	BaseURL string
	KeyVar  string // the usual environment variable for its key; "" if it needs none
}

// Common are those that a new user is offered.
var Common = []Provider{
	{"OpenAI", "https://api.openai.com/v1", "OPENAI_API_KEY"},
	{"Anthropic", "https://api.anthropic.com/v1", "ANTHROPIC_API_KEY"},
	{"OpenRouter", "https://openrouter.ai/api/v1", "OPENROUTER_API_KEY"},
	{"Gemini", "https://generativelanguage.googleapis.com/v1beta/openai", "GEMINI_API_KEY"},
	{"DeepSeek", "https://api.deepseek.com", "DEEPSEEK_API_KEY"},
	{"Ollama", "http://localhost:11434/v1", ""},
}

var others = []Provider{
	{"DashScope", "https://dashscope.aliyuncs.com/compatible-mode/v1", "DASHSCOPE_API_KEY"},
	{"Groq", "https://api.groq.com/openai/v1", "GROQ_API_KEY"},
	{"Hugging Face", "https://router.huggingface.co/v1", "HF_TOKEN"},
	{"LM Studio", "http://localhost:1234/v1", ""},
	{"MiniMax", "https://api.minimax.io/v1", "MINIMAX_API_KEY"},
	{"Mistral", "https://api.mistral.ai/v1", "MISTRAL_API_KEY"},
	{"Moonshot", "https://api.moonshot.ai/v1", "MOONSHOT_API_KEY"},
	{"NVIDIA", "https://integrate.api.nvidia.com/v1", "NVIDIA_API_KEY"},
	{"SiliconFlow", "https://api.siliconflow.cn/v1", "SILICONFLOW_API_KEY"},
	{"xAI", "https://api.x.ai/v1", "XAI_API_KEY"},
	{"Zhipu", "https://open.bigmodel.cn/api/paas/v4", "ZHIPU_API_KEY"},
}

var (
	separators = strings.NewReplacer(" ", "", "-", "", "_", "")
	aliases    = map[string]string{"google": "gemini", "openaiapi": "openai"}
)

// Find looks a provider up by its name, as other programs spell it too.
func Find(name string) (Provider, bool) {
	name = plain(name)
	for _, p := range slices.Concat(Common, others) {
		if plain(p.Name) == name || plain(p.Name) == aliases[name] {
			return p, true
		}
	}
	return Provider{}, false
}

func plain(name string) string { return strings.ToLower(separators.Replace(name)) }
