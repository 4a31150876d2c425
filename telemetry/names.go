package telemetry

import (
	"strings"

	"go.opentelemetry.io/otel/attribute"
	semconv "go.opentelemetry.io/otel/semconv/v1.41.0"

	"github.com/reins/reins/model"
)

// The GenAI conventions are still changing, so every exported name is in this file.
const (
	scope     = "github.com/reins/reins/telemetry"
	schemaURL = semconv.SchemaURL

	opWorkflow = "invoke_workflow"
	opAgent    = "invoke_agent"
	opChat     = "chat"
	opTool     = "execute_tool"
	opStep     = "step"
	opCall     = "call"
	opUndo     = "undo"
	opSwitch   = "switch"
	opRace     = "race"
	opSleep    = "sleep"
	opWait     = "wait"
	opEvent    = "await"
	opFinalize = "finalize"
	opMigrate  = "migrate"
	opParked   = "parked"
	opCancel   = "cancel"
	opResolve  = "resolve"

	eventException = semconv.ExceptionEventName

	keyOperation     = semconv.GenAIOperationNameKey
	keyWorkflow      = semconv.GenAIWorkflowNameKey
	keyAgent         = semconv.GenAIAgentNameKey
	keyConversation  = semconv.GenAIConversationIDKey
	keyProvider      = semconv.GenAIProviderNameKey
	keyModel         = semconv.GenAIRequestModelKey
	keyResponseModel = semconv.GenAIResponseModelKey
	keyFinish        = semconv.GenAIResponseFinishReasonsKey
	keyInput         = semconv.GenAIUsageInputTokensKey
	keyOutput        = semconv.GenAIUsageOutputTokensKey
	keyCacheRead     = semconv.GenAIUsageCacheReadInputTokensKey
	keyCacheWrite    = semconv.GenAIUsageCacheCreationInputTokensKey
	keyReasoning     = semconv.GenAIUsageReasoningOutputTokensKey
	keyTokenType     = semconv.GenAITokenTypeKey
	keyTool          = semconv.GenAIToolNameKey
	keyToolCall      = semconv.GenAIToolCallIDKey
	keyError         = semconv.ErrorTypeKey
	keyException     = semconv.ExceptionTypeKey
	keyStack         = semconv.ExceptionStacktraceKey

	keySystem    = semconv.GenAISystemInstructionsKey
	keyMessages  = semconv.GenAIInputMessagesKey
	keyReply     = semconv.GenAIOutputMessagesKey
	keyArguments = semconv.GenAIToolCallArgumentsKey
	keyResult    = semconv.GenAIToolCallResultKey

	keyRun           attribute.Key = "reins.run.id"
	keyParent        attribute.Key = "reins.run.parent"
	keyChild         attribute.Key = "reins.run.child"
	keyPrevious      attribute.Key = "reins.run.previous"
	keyNext          attribute.Key = "reins.run.next"
	keyVersion       attribute.Key = "reins.flow.version"
	keyEvent         attribute.Key = "reins.event.name"
	keyRefused       attribute.Key = "reins.event.refused"
	keyStatus        attribute.Key = "reins.status"
	keyOutcome       attribute.Key = "reins.outcome"
	keyNegative      attribute.Key = "reins.outcome.negative"
	keyCentre        attribute.Key = "reins.centre"
	keyStep          attribute.Key = "reins.step"
	keyAddress       attribute.Key = "reins.address"
	keyKind          attribute.Key = "reins.kind"
	keyRetries       attribute.Key = "reins.retries"
	keyInterrupted   attribute.Key = "reins.interrupted"
	keyStopped       attribute.Key = "reins.stopped"
	keyArm           attribute.Key = "reins.arm"
	keyOffline       attribute.Key = "reins.offline"
	keyReads         attribute.Key = "reins.state.reads"
	keyWrites        attribute.Key = "reins.state.writes"
	keyRequest       attribute.Key = "reins.request.id"
	keyRequestName   attribute.Key = "reins.request.name"
	keyRole          attribute.Key = "reins.request.role"
	keyAuthenticated attribute.Key = "reins.authenticated"
	keyCost          attribute.Key = "reins.cost.usd"
	keyEstimated     attribute.Key = "reins.cost.estimated"
	keyOutside       attribute.Key = "reins.outside.calls"
	keyService       attribute.Key = "reins.service"
	keyAlert         attribute.Key = "reins.alert"
	keyCache         attribute.Key = "reins.cache"

	metricTokens       = "gen_ai.client.token.usage"
	metricModelLatency = "gen_ai.client.operation.duration"
	metricCached       = "reins.cached.tokens"
	metricCost         = "reins.cost.usd"
	metricUnpriced     = "reins.unpriced.calls"
	metricStarted      = "reins.runs.started"
	metricFailed       = "reins.runs.failed"
	metricParked       = "reins.runs.parked"
	metricRetried      = "reins.runs.retried"
	metricRunLatency   = "reins.run.duration"
	metricStepLatency  = "reins.step.duration"
	metricToolLatency  = "reins.tool.duration"
	metricWait         = "reins.wait.duration"
	metricTurns        = "reins.agent.turns"
	metricOutside      = "reins.outside.calls"
	metricAlerts       = "reins.alerts"
)

// modelNames returns the attributes of a model such as "azure/DEPLOYMENT".
func modelNames(name string) (provider, id attribute.KeyValue) {
	vendor, rest, ok := strings.Cut(name, "/")
	switch {
	case !ok:
		rest = name
	case vendor == "azure":
		vendor = "azure.ai.openai"
	case vendor == "gemini":
		vendor = "gcp.gemini"
	}
	return keyProvider.String(vendor), keyModel.String(rest)
}

// finishReason uses the conventions' word, where they have one.
func finishReason(stop model.Stop) string {
	switch stop {
	case model.StopEnd:
		return "stop"
	case model.StopRefusal:
		return "content_filter"
	case model.StopLength, model.StopToolCall, model.StopPause, model.StopContext:
		return string(stop)
	default:
		return string(model.StopOther)
	}
}
