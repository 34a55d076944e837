package example;

import com.alibaba.csp.sentinel.datasource.AbstractDataSource;
import com.alibaba.csp.sentinel.slots.block.flow.FlowRule;
import com.alibaba.fastjson.JSON;
import java.nio.charset.StandardCharsets;
import java.util.List;
import org.apache.curator.framework.CuratorFramework;
import org.apache.curator.framework.CuratorFrameworkFactory;
import org.apache.curator.framework.recipes.cache.CuratorCache;
import org.apache.curator.retry.RetryForever;

/**
 * Stands in for sentinel-datasource-zookeeper. That decodes a znode in the JVM's default
 * charset, so this takes the least forgiving one.
 */
final class ZnodeRules extends AbstractDataSource<String, List<FlowRule>> {
    private final CuratorFramework client;
    private volatile String text;

    ZnodeRules(String servers, String path) {
        super(list -> JSON.parseArray(list, FlowRule.class));
        client = CuratorFrameworkFactory.newClient(servers, new RetryForever(1000));
        client.start();
        CuratorCache cache = CuratorCache.build(client, path, CuratorCache.Options.SINGLE_NODE_CACHE);
        cache.listenable().addListener((type, before, after) -> {
            text = after == null ? null : new String(after.getData(), StandardCharsets.US_ASCII);
            getProperty().updateValue(parser.convert(text));
        });
        cache.start();
    }

    @Override
    public String readSource() {
        return text;
    }

    @Override
    public void close() {
        client.close();
    }
}
