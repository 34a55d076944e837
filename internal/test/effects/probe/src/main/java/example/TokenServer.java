package example;

import com.alibaba.csp.sentinel.cluster.ClusterStateManager;
import com.alibaba.csp.sentinel.cluster.flow.rule.ClusterFlowRuleManager;
import com.alibaba.csp.sentinel.cluster.flow.rule.ClusterParamFlowRuleManager;
import com.alibaba.csp.sentinel.cluster.server.connection.ConnectionManager;
import com.alibaba.csp.sentinel.slots.block.flow.FlowRuleManager;
import com.alibaba.csp.sentinel.slots.block.flow.param.ParamFlowRuleManager;

/** Sentinel's embedded token server, for this process alone. It opens no port, and believes that it has two clients. */
final class TokenServer {
    static void takeTheLocalRules() throws Exception {
        Gauges.field(ClusterStateManager.class, "mode").set(null, ClusterStateManager.CLUSTER_SERVER);
        ConnectionManager.addConnection("default", "first");
        ConnectionManager.addConnection("default", "second");
        ClusterFlowRuleManager.registerPropertyIfAbsent("default");
        ClusterFlowRuleManager.loadRules("default", FlowRuleManager.getRules());
        ClusterParamFlowRuleManager.registerPropertyIfAbsent("default");
        ClusterParamFlowRuleManager.loadRules("default", ParamFlowRuleManager.getRules());
    }
}
